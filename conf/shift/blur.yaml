# A Gaussian blur. The strength is its standard deviation in pixels.
_target_: infogap.data.shifts.blur
strength: 1
range: [0, 100]
suits: [images]
