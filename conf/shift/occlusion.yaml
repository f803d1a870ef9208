# A black rectangle at a random place. The strength is its share of the image.
_target_: infogap.data.shifts.occlusion
strength: 0.25
range: [0, 1]
suits: [images]
