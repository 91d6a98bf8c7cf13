// Usage: spectrogram [PICTURE]
// Draws the spectrogram of a rising tone over a warbling one, by default into spectrogram.pgm.
// spectrogram.py checks the picture against NumPy's.

#include <cstdint>
#include <fstream>
#include <iostream>
#include <numbers>

#include <weft/fft.hpp>

using namespace weft;
using std::numbers::pi;

int main(int argc, char** argv) {
  constexpr double rate = 8000;
  constexpr Index samples = 32000, length = 400, hop = 80;

  const Tensor t = arange(samples) / rate;
  const Tensor signal = sin(2 * pi * (200 * t + 400 * square(t))) +
                        0.3 * sin(2 * pi * 2500 * t + 150 * sin(2 * pi * 1.5 * t));

  const auto frames = as_strided(signal, {(samples - length) / hop + 1, length}, {hop, 1});
  const Tensor window = square(sin(pi * arange(length) / length));
  const Tensor magnitude = abs(fft::rfft(frames * window));
  const auto decibels = 20 * log10(magnitude / max(magnitude));

  // Time runs to the right and pitch upwards, from black at -80 dB to white.
  const Tensor<std::uint8_t, 2> picture =
      cast<std::uint8_t>(round(255 * clip(1 + flip(transpose(decibels), 0) / 80, 0, 1)));

  const char* const path = argc > 1 ? argv[1] : "spectrogram.pgm";
  std::ofstream file(path, std::ios::binary);
  file << "P5 " << picture.shape()[1] << ' ' << picture.shape()[0] << " 255\n";
  file.write(reinterpret_cast<const char*>(picture.data()), picture.size());
  if (!file.flush()) {
    std::cerr << "cannot write " << path << '\n';
    return 1;
  }
  const Index loudest = item(argmax(slice(magnitude, -1)));
  std::cout << "wrote " << path << "; the tone ends at " << fft::rfftfreq(length, 1 / rate)(loudest)
            << " Hz\n";
}
