# The paper's shift: a turn, then a move. The strength multiplies both ranges.
_target_: infogap.data.shifts.rotate_translate
strength: 1
range: [0, 4]
suits: [images]
degrees: 45
pixels: 5
