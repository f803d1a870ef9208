# The exact information plane of a deep linear student (section 7.3, figure 1)
_target_: infogap.study.teacher_student.TeacherStudent
sizes: [[100, 100], [10, 100], [100, 10], [10, 10]] # [hidden units, inputs]
depth: 1 # hidden layers
samples: 100
teacher_variance: 1
label_noise_variance: 1
noise_variance: 1 # added to a layer, to make its information finite
lr: 0.01
batch_size: 5
epochs: 2000
records: 60 # epochs measured, evenly in the logarithm
seed: ${seed}
