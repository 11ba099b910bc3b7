/* What must come out the same with Nettle 3 and 4. */
#include "engine/engine.h"
#include "unit.h"

#include <unistd.h>

/* Images are named by these, so another result would rebuild them all. */
TEST(short_digest_is_the_start_of_the_whole)
{
    assert_string_equal(digest_of(LIST("a", "bc")), "aa795aa4bbb61179");
}

static const char *header_for(const char *auth)
{
    const char *dir = mkdtemp(fmt("/tmp/dbox-unit.XXXXXX"));
    const char *config = fmt("{\"auths\": {\"r.test\": {\"auth\": \"%s\"}}}", auth);
    struct err err;

    assert_int_equal(file_write(path_join(dir, "config.json"), config, 0600, &err), 0);
    setenv("DOCKER_CONFIG", dir, 1);
    const char *header = credentials_for_pull("r.test/image");
    unsetenv("DOCKER_CONFIG");
    tree_remove(dir);
    return header ? header : "none";
}

TEST(stored_login_is_decoded_whatever_its_padding)
{
    /* The user is ann, and the passwords are a:??> with nothing, b and bc after it. */
    static const char *const cases[][2] = {
        {"YW5uOmE6Pz8+",
         "eyJ1c2VybmFtZSI6ImFubiIsInBhc3N3b3JkIjoiYTo_Pz4iLCJzZXJ2ZXJhZGRyZXNzIjoici50ZXN0In0="},
        {"YW5uOmE6Pz8+Yg==",
         "eyJ1c2VybmFtZSI6ImFubiIsInBhc3N3b3JkIjoiYTo_Pz5iIiwic2VydmVyYWRkcmVzcyI6InIudGVzdCJ9"},
        {"YW5uOmE6Pz8+YmM=", "eyJ1c2VybmFtZSI6ImFubiIsInBhc3N3b3JkIjoiYTo_"
                             "Pz5iYyIsInNlcnZlcmFkZHJlc3MiOiJyLnRlc3QifQ=="},
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        assert_string_equal(header_for(cases[i][0]), fmt("X-Registry-Auth: %s", cases[i][1]));
}

TEST(stored_login_that_is_empty_or_not_base64_is_none)
{
    assert_string_equal(header_for(""), "none");
    assert_string_equal(header_for("YW5uOmE6!!!!"), "none");
}
