# Gaussian noise. The strength is its standard deviation, on inputs that span 0 to 1.
_target_: infogap.data.shifts.noise
strength: 0.1
range: [0, 10]
suits: [images, table]
