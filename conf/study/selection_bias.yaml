# The bias of reporting the best of m analyses (sections 3 and 5)
_target_: infogap.study.selection_bias.SelectionBias
m: [2, 3, 10, 30, 100, 300, 1000]
gamma_shape: 4
moment: 4 # Theorem 5.11's β
temperature: 1 # of the noisy choice; near 0 it takes the best
