#include "report/formats.h"
#include "report/csv.h"
#include "report/flame/folded.h"
#include "report/flame/svg.h"
#include "report/html/page.h"
#include "report/json/json.h"
#include "report/pprof/gperftools.h"
#include "report/pprof/jeprof.h"
#include "report/pprof/pprof.h"

#define AS_FORMAT(id, ...) [id] = {__VA_ARGS__},
const struct format formats[FORMAT_COUNT] = {FORMATS(AS_FORMAT)};
