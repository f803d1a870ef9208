# Drops samples, so that the first class gains strength-fold on the last. Under 1, the last gains.
_target_: infogap.data.shifts.class_balance
strength: 10
range: [0.001, 1000]
suits: [images, table]
selects: true
