// One dense layer with a ReLU: y = max(x * w, 0), for any batch of 256-wide rows.
func.func @layer(%x: tensor<?x256xf32>, %w: tensor<256x128xf32>) -> tensor<?x128xf32> {
  %first = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %batch = tensor.dim %x, %first : tensor<?x256xf32>
  %empty = tensor.empty(%batch) : tensor<?x128xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x128xf32>) -> tensor<?x128xf32>
  %sums = linalg.matmul ins(%x, %w : tensor<?x256xf32>, tensor<256x128xf32>)
                        outs(%zeros : tensor<?x128xf32>) -> tensor<?x128xf32>
  %y = arith.maximumf %sums, %zeros : tensor<?x128xf32>
  return %y : tensor<?x128xf32>
} loc(unknown) // so that IREE gives each dispatch its own line, and not the function's
