/* The worker's executable, as data. tools/package/bundle.py finds it by its section. */

  .section onnxmill_worker, "a"
  .globl onnxmill_worker_begin, onnxmill_worker_end
  .hidden onnxmill_worker_begin, onnxmill_worker_end
onnxmill_worker_begin:
  .incbin WORKER_PATH
onnxmill_worker_end:

  .section .note.GNU-stack, "", @progbits
