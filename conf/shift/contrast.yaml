# The strength is the share of the contrast that is lost.
_target_: infogap.data.shifts.contrast
strength: 0.5
range: [0, 1]
suits: [images]
