# Chained information on the circle, where plain information is infinite (section 9)
_target_: infogap.study.chaining.Chaining
epsilon: [0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1]
first_level: [-1, 0]
levels: 60 # summed exactly; the rest are bounded
m: 100 # samples, for Corollary 9.6
