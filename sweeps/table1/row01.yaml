# @package _global_
row: 1
