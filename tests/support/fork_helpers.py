"""Runs a loaded model in forked children."""

import os


def first_outputs_in_forks(model, inputs, count=3):
    """The bytes of the first output in each child."""
    outputs = []
    for _ in range(count):
        reader, writer = os.pipe()
        if (child := os.fork()) == 0:
            try:
                os.write(writer, model.run(inputs)[0].tobytes())
            finally:
                os._exit(0)
        os.close(writer)
        with open(reader, "rb") as pipe:
            outputs.append(pipe.read())
        os.waitpid(child, 0)
    return outputs
