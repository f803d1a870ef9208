# Growth, VC dimension and Rademacher complexity of three classes (section 2)
_target_: infogap.study.vc.VC
classes: [thresholds, intervals, half_planes]
n: [2, 4, 8, 16, 32, 64] # points, at most 64
draws: 2000 # sign vectors, where there are too many to list
# Theorem 2.3: the worst gap in the class, on m samples from a law on a few points
m: [16, 64, 256, 1024]
points: 32
label_noise: 0.1
delta: 0.05
trials: 2000
seed: ${seed}
