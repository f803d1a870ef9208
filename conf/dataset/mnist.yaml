# MNIST (LeCun, Cortes and Burges), read from data_dir or downloaded to it.
_target_: infogap.data.sources.published.read_mnist
shifted: null # further test sets, as {name:folder}
