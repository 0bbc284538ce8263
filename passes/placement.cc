#include "passes/placement.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>

#include <unordered_map>

#include "base/log.h"
#include "device/device.h"
#include "register/definition/op_def.h"
#include "register/nodes/residence.h"

namespace openatc {
namespace {

class Placer {
 public:
  Placer(Graph& graph, const std::string& device) : graph_(graph), device_(device) {}

  Result<int> Run() {
    int count = 0;
    for (Node& node : graph_.nodes()) {
      const Result<int> placed = PlaceKernels(node);
      if (!placed.ok()) return placed.status().At(node.Describe());
      count += *placed;
    }
    RETURN_IF_ERROR(PlaceViews());
    RETURN_IF_ERROR(InsertCopies());
    return count;
  }

 private:
  Result<int> PlaceKernels(Node& node) {
    int count = 0;
    for (const Subgraph& subgraph : node.subgraphs) {
      ASSIGN_OR_RETURN(const int inside, PlaceOnDevice(*subgraph.graph, device_));
      count += inside;
    }
    const std::vector<std::string> devices = node.def->Devices();
    if (!llvm::is_contained(devices, device_)) return count;
    const Status placed = Place(node);
    if (placed.ok()) return count + 1;
    if (placed.code() != Code::kUnsupported || !llvm::is_contained(devices, kCpu)) return placed;
    Note(fmt::format("{} stays on the CPU: {}", node.Describe(), placed.cause()));
    return count;
  }

  Status Place(Node& node) {
    ASSIGN_OR_RETURN(const Residence residence, ResidenceOn(device_, node));
    node.device = device_;
    for (const Value* output : node.outputs()) {
      if (residence.IsOutputOnDevice(output->output_index())) on_device_.insert(output);
    }
    residences_[&node] = residence;
    return OkStatus();
  }

  bool WantsOnDevice(const Node& node, int input) const {
    const auto residence = residences_.find(&node);
    return residence != residences_.end() && residence->second.IsInputOnDevice(input);
  }

  // A view does no work, so between two nodes on the device it leaves the data there.
  Status PlaceViews() {
    llvm::DenseSet<const Node*> leads_to_device;
    for (const Node& node : llvm::reverse(graph_.nodes())) {
      if (!node.def->is_view || node.num_outputs() != 1) continue;
      for (const auto [user, index] : node.output()->uses()) {
        if (WantsOnDevice(*user, index) || (index == 0 && leads_to_device.contains(user))) {
          leads_to_device.insert(&node);
        }
      }
    }
    for (Node& node : graph_.nodes()) {
      if (!leads_to_device.contains(&node) || !on_device_.contains(node.input(0))) continue;
      RETURN_IF_ERROR(Place(node));
    }
    return OkStatus();
  }

  Status InsertCopies() {
    for (Node& node : graph_.nodes()) {
      for (int i = 0; i < node.num_inputs(); ++i) {
        Value* input = node.input(i);
        if (input == nullptr || input->constant() != nullptr) continue;
        if (WantsOnDevice(node, i) == on_device_.contains(input)) continue;
        const Result<Value*> copy = CopyOf(input, &node);
        if (!copy.ok()) return copy.status().At(node.Describe());
        node.SetInput(i, *copy);
      }
    }
    for (int i = 0; i < graph_.outputs().size(); ++i) {
      if (!on_device_.contains(graph_.outputs()[i])) continue;
      ASSIGN_OR_RETURN(Value * copy, CopyOf(graph_.outputs()[i], nullptr));
      graph_.SetOutput(i, copy);
    }
    return OkStatus();
  }

  // On the other side, made just ahead of its first reader: until then the host need not wait.
  Result<Value*> CopyOf(Value* value, Node* reader) {
    Value*& copy = copies_[value];
    if (copy != nullptr) return copy;
    const bool is_download = on_device_.contains(value);
    Node& node = *graph_.AddNode(OpSet::kBuiltin, is_download ? kCopyToHost : kCopyToDevice, value,
                                 1, reader);
    node.device = device_;
    node.name = fmt::format("{}/to_{}", value->name, is_download ? kCpu : device_);
    RETURN_IF_ERROR(InferNode(node));
    copy = node.output();
    copy->name = node.name;
    return copy;
  }

  Graph& graph_;
  const std::string& device_;
  std::unordered_map<const Node*, Residence> residences_;
  llvm::DenseSet<const Value*> on_device_;
  llvm::DenseMap<const Value*, Value*> copies_;
};

}  // namespace

Result<int> PlaceOnDevice(Graph& graph, const std::string& device) {
  return Placer(graph, device).Run();
}

}  // namespace openatc
