// An op library with one op, Twice. It uses TensorFlow's C interface, which compiles far faster than the C++ one.
#include "tensorflow/c/kernels.h"

// Its header ops.h names these as only C++ may.
typedef struct TF_DimensionHandle TF_DimensionHandle;
typedef struct TF_OpDefinitionBuilder TF_OpDefinitionBuilder;
typedef struct TF_ShapeHandle TF_ShapeHandle;
typedef struct TF_ShapeInferenceContext TF_ShapeInferenceContext;
#include "tensorflow/c/ops.h"

static void Compute(void* kernel, TF_OpKernelContext* context) {
  TF_Status* status = TF_NewStatus();
  TF_Tensor* x = NULL;
  TF_GetInput(context, 0, &x, status);
  int64_t dims[8];
  for (int axis = 0; axis < TF_NumDims(x); ++axis) dims[axis] = TF_Dim(x, axis);
  TF_Tensor* y = TF_AllocateOutput(context, 0, TF_FLOAT, dims, TF_NumDims(x), TF_TensorByteSize(x), status);
  const float* in = TF_TensorData(x);
  float* out = TF_TensorData(y);
  for (int64_t i = 0; i < TF_TensorElementCount(x); ++i) out[i] = 2 * in[i];
  TF_DeleteTensor(x);
  TF_DeleteTensor(y);
  TF_DeleteStatus(status);
}

__attribute__((constructor)) static void Register(void) {
  TF_Status* status = TF_NewStatus();
  TF_OpDefinitionBuilder* op = TF_NewOpDefinitionBuilder("Twice");
  TF_OpDefinitionBuilderAddInput(op, "x: float");
  TF_OpDefinitionBuilderAddOutput(op, "y: float");
  TF_RegisterOpDefinition(op, status);
  TF_RegisterKernelBuilder("Twice", TF_NewKernelBuilder("Twice", "CPU", NULL, Compute, NULL), status);
  TF_DeleteStatus(status);
}
