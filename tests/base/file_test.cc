#include "base/file.h"

#include <dirent.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <string>
#include <vector>

namespace openatc {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class FileTest : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override {
    for (const std::string& name : Names()) std::remove(PathOf(name).c_str());
    rmdir(folder_.c_str());
  }

  std::string PathOf(const std::string& name) const { return folder_ + "/" + name; }

  std::vector<std::string> Names() const {
    std::vector<std::string> names;
    DIR* listing = opendir(folder_.c_str());
    while (const dirent* entry = readdir(listing)) {
      const std::string name = entry->d_name;
      if (name != "." && name != "..") names.push_back(name);
    }
    closedir(listing);
    return names;
  }

 private:
  std::string folder_ = ::testing::TempDir() + "openatc-XXXXXX";
};

TEST_F(FileTest, ReadsAndMapsWhatWasWritten) {
  for (const size_t size : {0, 1, 4095, 4096, 10000}) {
    const std::string content(size, 'x');
    ASSERT_TRUE(WriteFile(PathOf("a"), content).ok());
    EXPECT_EQ(*ReadFile(PathOf("a")), content);
    EXPECT_EQ(MappedFile::Open(PathOf("a"))->bytes(), content);
  }
}

TEST_F(FileTest, AbandonedWriteKeepsTheOldFileAndLeavesNothing) {
  ASSERT_TRUE(WriteFile(PathOf("a"), "old").ok());
  ASSERT_TRUE(AtomicWriter::Create(PathOf("a"))->Append("new").ok());
  EXPECT_EQ(*ReadFile(PathOf("a")), "old");
  EXPECT_THAT(Names(), ElementsAre("a"));
}

TEST_F(FileTest, MappingSurvivesReplacement) {
  ASSERT_TRUE(WriteFile(PathOf("a"), "old").ok());
  const Result<MappedFile> mapped = MappedFile::Open(PathOf("a"));
  ASSERT_TRUE(WriteFile(PathOf("a"), "newer").ok());
  EXPECT_EQ(mapped->bytes(), "old");
}

TEST_F(FileTest, MappingKeepsItsAddressAndBytesWhenTheFileIsCut) {
  for (const size_t size : {100, (4 << 20) + 1}) {
    const std::string content(size, 'x');
    ASSERT_TRUE(WriteFile(PathOf("a"), content).ok());
    const Result<MappedFile> mapped = MappedFile::Open(PathOf("a"));
    ASSERT_EQ(truncate(PathOf("a").c_str(), 1), 0);
    EXPECT_TRUE(mapped->bytes() == content);
  }
}

TEST_F(FileTest, ErrorsNameTheFileAndTheReason) {
  const Status missing = ReadFile(PathOf("missing")).status();
  EXPECT_EQ(missing.code(), Code::kNotFound);
  EXPECT_EQ(missing.place(), PathOf("missing"));
  EXPECT_THAT(MappedFile::Open(PathOf("")).status().ToString(), HasSubstr("Is a directory"));
  EXPECT_THAT(WriteFile(PathOf(""), "x").ToString(), HasSubstr("Is a directory"));
  EXPECT_EQ(WriteFile(PathOf("no/such"), "x").code(), Code::kNotFound);
  EXPECT_EQ(WriteFile(PathOf(std::string("a\0b", 3)), "x").code(), Code::kParamInvalid);
}

TEST_F(FileTest, MakesNestedFoldersButNotThroughAFile) {
  EXPECT_TRUE(MakeDirectories(PathOf("a/b/")).ok());
  EXPECT_TRUE(MakeDirectories(PathOf("a/b")).ok());
  EXPECT_EQ(rmdir(PathOf("a/b").c_str()), 0);
  ASSERT_TRUE(WriteFile(PathOf("file"), "x").ok());
  EXPECT_THAT(MakeDirectories(PathOf("file/b")).ToString(), HasSubstr("Not a directory"));
}

}  // namespace
}  // namespace openatc
