# @package _global_
# Appendix B: figures 5 and 6. Figure 6 needs the quantisation of the vae.
grids:
  - dataset: cifar10
    shifts: [clean]
    encoder: vae
    lambda: "log:1e-5:1:11"
    seed: "0,1,2"
    measure.theorem: true
  - {dataset: cifar10, shifts: [clean], encoder: lognormal, lambda: "log:1e-5:1:11", seed: "0,1,2"}
  - {dataset: cifar10, shifts: [clean], encoder: rbm, lambda: "log:1e-5:1e-1:9", seed: "0,1,2"}
