// An operator in a graph under construction, in a parser callback or in an infer function.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "graph/ascend_string.h"
#include "graph/attr_value.h"
#include "graph/ge_error_codes.h"
#include "graph/tensor.h"

namespace openatc {
struct GeOperator;
}

namespace ge {

using std::function;
using std::shared_ptr;
using std::string;
using std::vector;

class Graph;
using SubgraphBuilder = std::function<Graph()>;

// A handle: copies share one operator. A setter that returns Operator& cannot report a mistake,
// such as a port that does not exist, so the operator remembers it and its graph fails to build.
class OPENATC_PLUGIN_API Operator {
 public:
  // The types of REG_OP's attributes.
  using OpInt = int64_t;
  using OpFloat = float;
  using OpBool = bool;
  using OpString = std::string;
  using OpAscendString = AscendString;
  using OpTensor = Tensor;
  using OpType = DataType;
  using OpNamedAttrs = NamedAttrs;
  using OpListInt = std::vector<int64_t>;
  using OpListFloat = std::vector<float>;
  using OpListBool = std::vector<bool>;
  using OpListString = std::vector<std::string>;
  using OpListAscendString = std::vector<AscendString>;
  using OpListTensor = std::vector<Tensor>;
  using OpListType = std::vector<DataType>;
  using OpListNamedAttrs = std::vector<NamedAttrs>;
  using OpBytes = std::vector<uint8_t>;
  using OpListListInt = std::vector<std::vector<int64_t>>;

  Operator();
  explicit Operator(NameRef type);
  // An operator with no ports. OperatorFactory makes one from its prototype.
  Operator(NameRef name, NameRef type);
  Operator(const Operator&) = default;
  Operator& operator=(const Operator&) = default;
  virtual ~Operator() = default;

  // True for a default-constructed operator and for a failed look-up.
  bool IsEmpty() const;

  graphStatus GetName(AscendString& name) const;
  graphStatus GetOpType(AscendString& type) const;
  std::string GetName() const {
    AscendString name;
    GetName(name);
    return name.ToString();
  }
  std::string GetOpType() const {
    AscendString type;
    GetOpType(type);
    return type.ToString();
  }

  // Instance i of a dynamic port "x" is the port "xi".
  Operator& SetInput(NameRef port, const Operator& source, uint32_t output = 0);
  Operator& SetInput(NameRef port, const Operator& source, NameRef output);
  Operator& SetInput(NameRef port, uint32_t instance, const Operator& source, uint32_t output = 0);
  Operator& SetInput(NameRef port, uint32_t instance, const Operator& source, NameRef output);
  Operator& SetInput(uint32_t index, const Operator& source, uint32_t output);
  Operator& AddControlInput(const Operator& source);

  size_t GetInputsSize() const;
  size_t GetOutputsSize() const;
  int32_t GetDynamicInputNum(NameRef port) const;
  int32_t GetDynamicOutputNum(NameRef port) const;

  // A port that does not exist has a default description.
  TensorDesc GetInputDesc(uint32_t index) const;
  TensorDesc GetInputDesc(NameRef port) const;
  TensorDesc GetInputDescByName(NameRef port) const { return GetInputDesc(port); }
  TensorDesc GetDynamicInputDesc(NameRef port, uint32_t instance) const;
  TensorDesc GetOutputDesc(uint32_t index) const;
  TensorDesc GetOutputDesc(NameRef port) const;
  TensorDesc GetOutputDescByName(NameRef port) const { return GetOutputDesc(port); }
  TensorDesc GetDynamicOutputDesc(NameRef port, uint32_t instance) const;
  // Also fails for an optional input that is absent.
  graphStatus TryGetInputDesc(NameRef port, TensorDesc& desc) const;

  graphStatus UpdateInputDesc(uint32_t index, const TensorDesc& desc);
  graphStatus UpdateInputDesc(NameRef port, const TensorDesc& desc);
  graphStatus UpdateDynamicInputDesc(NameRef port, uint32_t instance, const TensorDesc& desc);
  graphStatus UpdateOutputDesc(uint32_t index, const TensorDesc& desc);
  graphStatus UpdateOutputDesc(NameRef port, const TensorDesc& desc);
  graphStatus UpdateDynamicOutputDesc(NameRef port, uint32_t instance, const TensorDesc& desc);

  // Fails unless the input's value is known.
  graphStatus GetInputConstData(NameRef port, Tensor& data) const;

  Operator& SetAttr(NameRef name, const AttrValue& value);
  graphStatus GetAttr(NameRef name, AttrValue& value) const;
  template <typename T>
  graphStatus GetAttr(NameRef name, T& value) const {
    AttrValue stored;
    return GetAttr(name, stored) == GRAPH_SUCCESS ? stored.GetValue(value) : GRAPH_FAILED;
  }
  graphStatus GetAllAttrNamesAndTypes(std::map<AscendString, AscendString>& types) const;

  SubgraphBuilder GetSubgraphBuilder(NameRef name) const;
  SubgraphBuilder GetDynamicSubgraphBuilder(NameRef name, uint32_t instance) const;
  Graph GetSubgraph(NameRef name) const;
  Graph GetDynamicSubgraph(NameRef name, uint32_t instance) const;

 protected:
  enum class PortKind : uint32_t { kRequired, kOptional, kDynamic };

  // REG_OP's clauses. `types` is the text of the port's type list; `type` is "Int", "ListFloat"...
  void DeclareInput(NameRef port, PortKind kind, NameRef types);
  void DeclareOutput(NameRef port, PortKind kind, NameRef types);
  void DeclareAttr(NameRef name, NameRef type, const AttrValue& default_value);
  void DeclareRequiredAttr(NameRef name, NameRef type);
  void DeclareSubgraph(NameRef name, PortKind kind);
  void DeclareTypeSymbol(NameRef symbol, const std::vector<DataType>& types);
  void DeclarePromotedSymbol(NameRef symbol, const std::vector<AscendString>& sources);

  // Gives a dynamic port `count` instances, after all other ports or before them.
  void DynamicInputRegister(NameRef port, uint32_t count, bool push_back = true);
  void DynamicInputRegisterByIndex(NameRef port, uint32_t count, size_t index);
  void DynamicOutputRegister(NameRef port, uint32_t count, bool push_back = true);
  void SubgraphCountRegister(NameRef name, uint32_t count);
  void SetSubgraphBuilder(NameRef name, uint32_t instance, const SubgraphBuilder& builder);

 private:
  friend struct HandleAccess;
  std::shared_ptr<openatc::GeOperator> impl_;
};

using OperatorPtr = std::shared_ptr<Operator>;

}  // namespace ge
