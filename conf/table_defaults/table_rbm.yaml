# @package encoder
# On a table most of 256 units are noise, and with momentum the head then does worse than guessing.
units: 32
training:
  head_momentum: false
