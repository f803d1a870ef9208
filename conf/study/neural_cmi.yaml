# Three supersample bounds on small networks, for MNIST's 4 against 9
_target_: infogap.study.neural_cmi.NeuralCMI
m: [75, 250] # the published sizes are [75,250,1000,4000]
supersamples: 5
masks: 30 # models for each supersample; even
digits: [4, 9]
dataset: auto # mnist_sample if it is large enough, else mnist, downloaded to data_dir
encoder: vae # or lognormal, conv
hidden: [16]
units: 4
kl_weight: 0 # λ
epochs: 60
batch_size: 100
lr: 0.01
accelerator: auto # a GPU if there is one; or cpu
seed: ${seed}
data_dir: ${data_dir}
