// What a program records beside its graph, to and from the schema.
#pragma once

#include "om/program.h"
#include "om/schema.pb.h"

namespace openatc {

void EncodeRecords(const Program& program, schema::Program& out);

// `program` has its graph already. False if the records do not fit it.
bool DecodeRecords(const schema::Program& in, Program& program);

}  // namespace openatc
