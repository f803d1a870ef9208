# The test samples as they are.
_target_: infogap.data.shifts.clean
suits: [images, table]
