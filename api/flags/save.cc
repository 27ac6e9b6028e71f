#include "api/flags/table.h"

namespace onnxmill {

void AddSaveFlags(FlagTable& table) {
  table.StartGroup("Saving");
  table.Add("external-data", "WHEN", "auto (default: when one file won't do), always or never",
            [](Options& o, std::string_view text) {
              return StoreChoice(text, {"auto", "always", "never"}, o.save.external_data);
            });
}

}  // namespace onnxmill
