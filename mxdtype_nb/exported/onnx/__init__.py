"""The target ONNX. Its rules are whatever MXNet's exporter and onnxruntime are seen to do."""
