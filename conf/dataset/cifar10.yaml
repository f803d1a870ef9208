# CIFAR-10 (Krizhevsky), read from data_dir or downloaded to it, unless cifar10_copy is set.
_target_: infogap.data.sources.published.read_cifar10
shifted: null # further test sets, as {name:folder}
