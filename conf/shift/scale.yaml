# A zoom by a factor between 1 / (1 + strength) and 1 + strength.
_target_: infogap.data.shifts.scale
strength: 0.3
range: [0, 10]
suits: [images]
