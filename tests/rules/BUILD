load("//rules:defs.bzl", "onnx_optimize", "onnx_regression_test")

# After a change for the better:
#   ./bazelw run --test_sharding_strategy=disabled //tests/rules:testdata_test -- --update-baseline
onnx_regression_test(
    name = "testdata_test",
    baseline = "//testdata:zoo/baseline.json",
    data = ["//testdata"],
    manifest = "//testdata:zoo/manifest.json",
    shard_count = 2,
)

onnx_optimize(
    name = "resnet",
    src = "//testdata:exports/tiny_resnet.onnx",
    external_data = True,
    options = ["--verify"],
)

onnx_optimize(
    name = "resnet_fp16",
    src = "//testdata:exports/tiny_resnet.onnx",
    options = ["--fp16"],
)

onnx_optimize(
    name = "no_weights",
    src = "no_weights.onnxtxt",
    out = "no_weights.ONNX",
    external_data = True,
)

onnx_regression_test(
    name = "no_weights_test",
    models = [":no_weights"],
)

onnx_regression_test(
    name = "optimized_test",
    models = [
        ":resnet",
        ":resnet_fp16",
    ],
)
