# @package _global_
# All 186 models.
grids:
  - experiment: paper_mnist,paper_cifar
