#pragma once

#error "OpenATC has no DVPP, which is media hardware. Decode and resize images with a CPU library."
