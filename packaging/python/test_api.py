"""The Python API, as it is installed from the wheel. `.ci/packages` runs this in a project that `leat init` wrote."""

import pickle
import unittest
from pathlib import Path

import leat


def flow(name, text):
    Path(name).write_text(f"kind: chatflow\nname: {Path(name).stem}\n{text}", encoding="utf-8")
    return name


class Api(unittest.TestCase):
    def test_inputs_and_the_query_arrive_as_they_are(self):
        text = "inputs: {n: {type: number}}\nanswer: '{{ inputs.n }} {{ sys.query }}'"
        result = leat.run(flow("-echo.yaml", text), inputs={"n": 10**30 + 1}, query="--json\n你好")
        self.assertEqual(result.answer, f"{10**30 + 1} --json\n你好")

    def test_a_file_is_given_as_its_path(self):
        Path("note.txt").write_text("kettle")
        text = "inputs: {doc: {type: file}}\nsteps: [{id: a, type: extract-text, file: '{{ inputs.doc }}'}]\n"
        result = leat.run(flow("read.yaml", text + "answer: '{{ a.text }}'"), inputs={"doc": Path("note.txt")})
        self.assertEqual(result.answer, "kettle")

    def test_a_stream_gives_text_before_a_pause(self):
        text = "steps: [{id: a, type: answer, text: 'One moment. '}, {id: b, type: approval, prompt: Go}]"
        *pieces, result = leat.stream(flow("ask.yaml", text))
        self.assertEqual(pieces, [leat.Text("One moment. ")])
        self.assertEqual((result.status, result.pending[0]["prompt"]), ("paused", "Go"))

    def test_errors_are_exceptions(self):
        with self.assertRaisesRegex(leat.Invalid, "missing.yaml"):
            leat.run("missing.yaml")
        with self.assertRaisesRegex(leat.Invalid, "provider/model"):
            leat.run("hello.yaml", model="nonsense")
        with self.assertRaisesRegex(leat.RunFailed, "too late") as caught:
            leat.run(flow("fail.yaml", "steps: [{id: a, type: fail, message: too late}]\nanswer: x"))
        self.assertEqual(pickle.loads(pickle.dumps(caught.exception)).step, "a")


if __name__ == "__main__":
    unittest.main()
