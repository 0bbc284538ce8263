// The files in templates/, which the program carries. They are Mustache, with « and » around a tag,
// since braces abound in what they write. facts.h says what they can ask for.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace openatc::scaffold {

using Facts = nlohmann::json;

// `name` is a path without its ".mustache". The files in parts/ are the partials. Beside each list
// `xs` there are `has_xs` and `num_xs`, and each item gains `index`, `first` and a `comma` that the
// last one lacks. In C++ and Python, lines that have grown too long are broken.
std::string Render(std::string_view name, const Facts& facts);

// How each style writes an element type ("f32") or a kind of attribute ("ListInt"). A style that
// cannot has no entry.
const Facts& Spelling(std::string_view type);

}  // namespace openatc::scaffold
