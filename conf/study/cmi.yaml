# The exact conditional mutual information of small learners (section 10)
_target_: infogap.study.cmi.CMI
m: [1, 2, 3, 4, 5, 6]
points: 4
