# The config of python -m infogap.study. Each study's own settings are in study/.
defaults:
  - _self_
  - study: ???

seed: 0
output_dir: null # a new folder under outputs/
data_dir: null # the user's cache folder
