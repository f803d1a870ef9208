# A turn uniform on ±strength degrees.
_target_: infogap.data.shifts.rotate
strength: 45
range: [0, 180]
suits: [images]
