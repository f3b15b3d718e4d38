"""Everything that touches MXNet. MXNet itself is imported late, by `loading.mxnet`."""
