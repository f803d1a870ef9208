# A move by whole pixels, uniform on ±strength for each axis.
_target_: infogap.data.shifts.translate
strength: 5
range: [0, 1000]
suits: [images]
