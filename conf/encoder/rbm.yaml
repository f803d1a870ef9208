_target_: infogap.encoders.rbm.RBM
units: 256
k: 1
lr: 0.1
training:
  start_momentum: 0.5
  start_epochs: 5
  momentum: 0.9
  head_epochs_ratio: 2.5
  head_momentum: true
