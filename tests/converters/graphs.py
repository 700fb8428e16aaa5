"""Random 1-bit graphs. All numbers are small multiples of powers of two, so float32 is exact and ties are common."""

import numpy as np

from tests.support import need_module


class Graph:
    def __init__(self, shape, seed=0, opset=19):
        self.onnx, self.rng = need_module("onnx"), np.random.default_rng(seed)
        self.nodes, self.constants, self.input_shape, self.opset = [], [], tuple(shape), opset

    def __call__(self, kind, *inputs, **attributes):
        names = [one if isinstance(one, str) else self.constant(one) for one in inputs]
        name = f"{kind.lower()}{len(self.nodes)}"
        self.nodes.append(self.onnx.helper.make_node(kind, names, [name], name, **attributes))
        return name

    def constant(self, value):
        array = np.array(value, np.int64 if isinstance(value, list) else np.float32)
        self.constants.append(self.onnx.numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def proto(self, output, batch="n"):
        helper = self.onnx.helper
        ends = [("x", [batch, *self.input_shape]), (output, None)]
        ends = [[helper.make_tensor_value_info(name, 1, shape)] for name, shape in ends]
        graph = helper.make_graph(self.nodes, "drawn", *ends, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=9)

    def save(self, output, path, **options):
        path.write_bytes(self.proto(output, **options).SerializeToString())
        return path

    def shape(self, name):
        return run(self.proto(name).SerializeToString(), self.rows(1)).shape[1:]

    def rows(self, count):
        return self.rng.integers(-2, 3, (count, *self.input_shape)).astype(np.float32)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def weights(self, *shape, binary=True):
        if not binary:
            return self.rng.integers(-3, 4, shape)
        return self.rng.choice([-1, 1], shape) * self.rng.choice([1, 2, 0.5], [shape[0]] + [1] * (len(shape) - 1))

    def normalise(self, x):
        channels, choice = self.shape(x)[0], self.rng.choice
        gain = choice([-2, -1, 1, 1, 0.5, 0], channels, p=[0.2, 0.2, 0.2, 0.2, 0.17, 0.03])
        shift, mean = self.rng.integers(-2, 3, (2, channels))
        return self("BatchNormalization", x, gain, shift, mean, choice([0.75, 3.75], channels), epsilon=0.25)

    def activate(self, x, kind=None):
        spellings = {
            "sign": lambda: self("Sign", x),
            "larq": lambda: self("Sign", self("Add", self("Sign", x), 0.1)),
            "at least": lambda: self("Where", self("GreaterOrEqual", x, 0), 1, -1),
            "above": lambda: self("Sub", self("Mul", self("Cast", self("Greater", x, 0), to=1), 2), 1),
            "mended": lambda: self("Where", self("Equal", (sign := self("Sign", x)), 0), 1, sign),
            "step": lambda: self("Cast", self("Less", x, 1), to=1),
            "straight through": lambda: self(
                "Add", (clip := self("Clip", x, -1, 1)), self("Sub", self("Sign", x), clip)
            ),
            "ternary": lambda: self("Round", self("Clip", self("Mul", x, 0.25), -1, 1)),
            "8 bits": lambda: self("Round", self("Clip", self("Div", x, 2), 0, 255)),
            "relu": lambda: self("Relu", x),
            "leaky": lambda: self("LeakyRelu", x, alpha=self.pick(0.5, -0.5)),
        }
        return spellings[kind or self.pick(*spellings)]()

    def window(self, sizes, pooling=False):
        rank = len(sizes)
        dilations = [self.pick(1, 1, 2) for _ in sizes]
        kernel = [
            int(self.rng.integers(1, min(3, (size - 1) // gap + 1) + 1))
            for size, gap in zip(sizes, dilations, strict=True)
        ]
        settings = {"kernel_shape": kernel, "strides": [self.pick(1, 1, 2) for _ in sizes], "dilations": dilations}
        if self.rng.random() < 0.2 and max(dilations) == 1 and not pooling:
            return settings | {"auto_pad": self.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
        return settings | {
            "pads": [int(self.rng.integers(kernel[axis % rank] + (not pooling))) for axis in range(2 * rank)]
        }

    def convolve(self, x, binary=True):
        channels, *sizes = self.shape(x)
        if self.rng.random() < 0.4:
            pads = [one for _ in range(2) for one in [0, 0, *self.rng.integers(3, size=len(sizes)).tolist()]]
            x = (
                self("Pad", x, pads, self.pick(1, -1, 0))
                if self.rng.random() < 0.8
                else self("Pad", x, pads, mode="edge")
            )
            x = self.activate(x) if self.rng.random() < 0.15 else x
        groups = self.pick(1, 1, *(count for count in (2, channels) if channels % count == 0))
        window, neurons = (
            self.window(self.shape(x)[1:]),
            groups * self.pick(*((1, 3, 8) if groups > 2 else (1, 5, 8, 16, 70))),
        )
        weights = self.weights(neurons, channels // groups, *window["kernel_shape"], binary=binary)
        bias = [self.rng.integers(-2, 3, neurons)] * self.pick(0, 1)
        return self("Conv", x, weights, *bias, group=groups, **window)

    def pool(self, x):
        settings = self.window(self.shape(x)[1:], pooling=True)
        if self.rng.random() < 0.3 and min(settings["kernel_shape"]) > 1:  # onnxruntime infers other cases wrongly
            settings |= {"ceil_mode": 1, "pads": [0] * len(settings["pads"])}
        if self.rng.random() < 0.6:
            return self("MaxPool", x, **settings)
        settings |= {"kernel_shape": [min(2, size) for size in settings["kernel_shape"]]}  # so that dividing is exact
        settings["pads"] = np.minimum(settings["pads"], np.tile(settings["kernel_shape"], 2) - 1).tolist()
        return self("AveragePool", x, count_include_pad=self.pick(0, 1), **settings)

    def skip(self, x):
        """As in Bi-Real Net."""
        channels, *sizes = self.shape(x)
        neurons, ones = self.pick(channels, 16), [1] * len(sizes)
        weights = self.weights(neurons, channels, *[3] * len(sizes))
        main = self.normalise(self("Conv", self.activate(x, self.pick("sign", "larq")), weights, pads=ones * 2))
        shortcut = x if neurons == channels else self("Conv", x, self.weights(neurons, channels, *ones, binary=False))
        return (
            self("Concat", main, x, axis=1)
            if self.rng.random() < 0.2
            else self(self.pick("Add", "Sub"), main, shortcut)
        )

    def dense(self, x, binary=True):
        weights = self.weights(self.pick(2, 10, 16, 65), self.shape(x)[0], binary=binary)
        return self.pick(
            lambda: self("MatMul", x, weights.T), lambda: self("Gemm", x, weights, weights[:, 0], transB=1)
        )()


def drawn_graph(seed):
    """The graph, and the name of its output."""
    rng = np.random.default_rng(seed)
    shape = [int(rng.choice([1, 3, 16, 17])), *rng.integers(3, 9, rng.choice([1, 2, 2])).tolist()]
    if channels_last := len(shape) == 3 and seed % 3 == 0:
        shape = [*shape[1:], shape[0]]
    graph = Graph(shape, seed)
    x = graph("Transpose", "x", perm=[0, 3, 1, 2]) if channels_last else "x"
    if rng.random() < 0.3:
        x = graph.convolve(x, binary=False)
    for _ in range(rng.integers(1, 3)):
        for step in rng.permutation([graph.pool, graph.normalise, graph.activate, graph.activate])[
            : rng.integers(1, 5)
        ]:
            x = step(x)
        x = graph.skip(x) if rng.random() < 0.25 else graph.convolve(x)
    if rng.random() < 0.25:
        return graph, x
    x = graph.pick(
        lambda: x, lambda: graph("GlobalMaxPool", x), lambda: graph("Transpose", x, perm=[0, *range(len(shape), 0, -1)])
    )()
    x = graph("Flatten", x)
    if rng.random() < 0.5:
        x = graph.dense(graph.activate(graph.normalise(x)))
    x = graph.dense(graph.activate(graph.normalise(x)), binary=rng.random() < 0.7)
    return graph, graph.pick(
        lambda: x, lambda: graph(graph.pick("Softmax", "LogSoftmax", "Sigmoid"), graph("Mul", x, 2**-6))
    )()


def run(model, x, **more):
    """onnxruntime's first output. Its optimiser would merge Pad into MaxPool, which changes the result."""
    runtime = need_module("onnxruntime")
    options = runtime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL, 3
    options.intra_op_num_threads = 1
    return runtime.InferenceSession(model, options).run(None, {"x": x} | more)[0]
