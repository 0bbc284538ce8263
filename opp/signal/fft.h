// The discrete Fourier transform of any length, in O(n log n).
#pragma once

#include <complex>
#include <cstdint>
#include <vector>

namespace openatc {

using Complex = std::complex<double>;

class Fft {
 public:
  explicit Fft(int64_t length);

  // The elements of the buffer that Forward needs.
  int64_t buffer_size() const { return size_; }
  // Transforms the first `length` elements of `buffer` in place.
  void Forward(Complex* buffer) const;

 private:
  void PowerOfTwo(Complex* data) const;

  int64_t length_;
  int64_t size_;
  std::vector<Complex> twiddles_;
  // Other lengths are a convolution with a chirp (Bluestein's method).
  std::vector<Complex> chirp_;
  std::vector<Complex> filter_;
};

}  // namespace openatc
