#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/write/destination.h"
#include "io/write/journal.h"
#include "toolkit/base/resources.h"

namespace onnxmill::internal::io {

// A hidden folder inside the destination, in which a save writes its files before it publishes
// them. It is locked while its save runs, so one that is not locked was abandoned.
class Workspace {
 public:
  // Makes the destination's folder if need be, and clears what killed runs left in it.
  static absl::StatusOr<std::unique_ptr<Workspace>> Open(const Destination& destination,
                                                         Resources& resources);
  // Unless Close was called, removes whatever of this save no model needs.
  ~Workspace();

  const std::string& name() const { return name_; }
  std::string PathOf(std::string_view file) const { return JoinPath(path_, file); }

  // Keeps other saves from publishing in the destination, for as long as this lives.
  absl::Status LockDestination(Resources& resources);
  // Must come before the first change to the destination, unless that is the only one.
  absl::Status WriteJournal(const Journal& journal, bool durable);
  absl::Status SyncEntries() { return folder_->Sync(); }
  absl::Status SyncDestination();

  // Renames a file of this folder to `name` in the destination.
  absl::Status MoveOut(std::string_view file, const std::string& name);

  // After the last change has been synced: removes `stale`, this folder, and any abandoned one
  // that the old models pointed into.
  absl::Status Close(const std::vector<std::string>& stale);

 private:
  explicit Workspace(const Destination& destination) : destination_(destination) {}
  absl::Status Create();
  absl::Status Remove(const std::string& name);
  void ClearAbandoned();
  absl::Status Clear(const std::string& name);

  const Destination& destination_;
  std::vector<std::string> made_folders_;
  std::string name_;
  std::string path_;
  std::unique_ptr<File> folder_;
  std::unique_ptr<File> destination_lock_;
  bool closed_ = false;
};

}  // namespace onnxmill::internal::io
