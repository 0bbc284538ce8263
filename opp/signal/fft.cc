#include "opp/signal/fft.h"

#include <algorithm>
#include <bit>
#include <numbers>

namespace openatc {
namespace {

// Without the checks for infinities that make operator* slow.
Complex Times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

Complex Turn(int64_t numerator, int64_t denominator) {
  return std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(numerator) /
                             static_cast<double>(denominator));
}

}  // namespace

Fft::Fft(int64_t length) : length_(length), size_(length) {
  if (!std::has_single_bit<uint64_t>(length)) size_ = std::bit_ceil<uint64_t>(2 * length);
  for (int64_t k = 0; k < size_ / 2; ++k) twiddles_.push_back(Turn(k, size_));
  if (size_ == length_) return;

  filter_.resize(size_);
  int64_t square = 0;  // k * k, modulo the chirp's period
  for (int64_t k = 0; k < length_; ++k) {
    chirp_.push_back(Turn(square, 2 * length_));
    square = (square + 2 * k + 1) % (2 * length_);
    filter_[k] = filter_[(size_ - k) % size_] = std::conj(chirp_[k]) / static_cast<double>(size_);
  }
  PowerOfTwo(filter_.data());
}

void Fft::Forward(Complex* buffer) const {
  if (size_ == length_) {
    PowerOfTwo(buffer);
    return;
  }
  for (int64_t k = 0; k < length_; ++k) buffer[k] = Times(buffer[k], chirp_[k]);
  std::fill(buffer + length_, buffer + size_, Complex());
  PowerOfTwo(buffer);
  // Conjugating before and after turns the forward transform into the inverse.
  for (int64_t k = 0; k < size_; ++k) buffer[k] = std::conj(Times(buffer[k], filter_[k]));
  PowerOfTwo(buffer);
  for (int64_t k = 0; k < length_; ++k) buffer[k] = Times(std::conj(buffer[k]), chirp_[k]);
}

void Fft::PowerOfTwo(Complex* data) const {
  for (int64_t i = 1, reversed = 0; i < size_; ++i) {
    int64_t bit = size_ / 2;
    for (; (reversed & bit) != 0; bit /= 2) reversed ^= bit;
    reversed |= bit;
    if (i < reversed) std::swap(data[i], data[reversed]);
  }
  for (int64_t half = 1; half < size_; half *= 2) {
    const int64_t stride = size_ / (2 * half);
    for (Complex* group = data; group < data + size_; group += 2 * half) {
      for (int64_t k = 0; k < half; ++k) {
        const Complex odd = Times(group[half + k], twiddles_[k * stride]);
        group[half + k] = group[k] - odd;
        group[k] += odd;
      }
    }
  }
}

}  // namespace openatc
