# Two learners whose information about their sample is exact (section 8)
_target_: infogap.study.stability.Stability
m: [2, 5, 10, 20, 50, 100, 200, 500, 1000]
noise: 1 # the standard deviation added to the noisy mean
p: 0.3 # the Gibbs learner's data are Bernoulli(p)
beta: 5 # its inverse temperature
tail: 0.05 # Theorem 8.6's β
