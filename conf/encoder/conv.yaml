# @package _global_
encoder:
  _target_: infogap.encoders.conv.ConvEncoder
  units: 64
  hidden: [32, 64, 128]
  lr: 1.0e-3
epochs: 10 # the usual 200 overfits
