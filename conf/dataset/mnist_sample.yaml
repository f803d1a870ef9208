# 5,000 MNIST digits that come with the package mlxtend, so nothing is downloaded.
_target_: infogap.data.sources.published.read_mnist_sample
shifted: null # further test sets, as {name:folder}
