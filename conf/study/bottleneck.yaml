# The information-bottleneck curve of a discrete joint law (section 7.2)
_target_: infogap.study.bottleneck.BottleneckCurve
joint: [[0.45, 0.05], [0.05, 0.45]] # p(x, y), a row for each x
beta: [1, 1.25, 1.5, 1.575, 1.6, 1.65, 1.7, 1.8, 1.9, 2, 2.25, 2.5, 3, 4, 6, 10]
restarts: 4
iterations: 10000
seed: ${seed}
