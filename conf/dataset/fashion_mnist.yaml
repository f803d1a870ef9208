# Fashion-MNIST (Xiao, Rasul and Vollgraf), read from data_dir or downloaded to it.
_target_: infogap.data.sources.published.read_fashion_mnist
shifted: null # further test sets, as {name:folder}
