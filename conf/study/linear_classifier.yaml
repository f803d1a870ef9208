# The two-stage learner's bound beside a linear classifier's risk (section 8.1, figure 3)
_target_: infogap.study.linear_classifier.LinearClassifier
m: [1000, 1500, 2250, 3500, 4750, 6000, 7250, 8500, 9750, 11000, 12250, 13500, 14750]
dimensions: 20
separation: 2 # between the blobs' centres, in standard deviations
trials: 100
seed: ${seed}
