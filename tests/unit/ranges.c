/* Addresses, ranges and the destinations of allow_hosts. */
#include "network/network.h"
#include "unit.h"

static const char *reprinted(const char *text)
{
    struct range range;

    return range_parse(text, &range) ? range_print(range, arena_alloc(RANGE_TEXT)) : "none";
}

static bool holds(const char *range_text, const char *address_text)
{
    struct range range = {0}, address = {0};

    assert_true(range_parse(range_text, &range) && range_parse(address_text, &address));
    return range_holds(range, address);
}

TEST(a_range_is_read_without_its_host_bits)
{
    assert_string_equal(reprinted("10.1.2.3/9"), "10.0.0.0/9");
    assert_string_equal(reprinted("0.0.0.0/0"), "0.0.0.0/0");
    assert_string_equal(reprinted("FD00::1/7"), "fc00::/7");
    assert_string_equal(reprinted("::ffff:10.0.0.1"), "10.0.0.1");
    FOR_EACH_TEXT (text, LIST("", "10.0.0", "10.0.0.0/", "10.0.0.0/33", "10.0.0.0/-1", "::/129",
                              "10.0.0.0/8x", "10.0.0.0/99999999999999999999", "fe80::1%eth0"))
        assert_string_equal(reprinted(text), "none");
}

TEST(a_range_holds_addresses_of_its_own_family_up_to_its_edges)
{
    assert_true(holds("172.16.0.0/12", "172.31.255.255") && holds("0.0.0.0/0", "203.0.113.1"));
    assert_false(holds("172.16.0.0/12", "172.32.0.0") || holds("172.16.0.0/12", "172.15.255.255"));
    assert_true(holds("10.0.0.0/8", "::ffff:10.0.0.1") && holds("fc00::/6", "fe80::1"));
    assert_false(holds("::/0", "10.0.0.1") || holds("0.0.0.0/0", "::1"));
}

TEST(only_the_host_and_port_of_an_address_become_an_entry)
{
    assert_string_equal(host_of_url("https://ada:a@b@Git.test/x:1?y", "443"), "git.test:443");
    assert_string_equal(host_of_url("http://10.0.0.5:11434/v1", "80"), "10.0.0.5:11434");
    assert_string_equal(host_of_url("http://[fd00::1]/", "80"), "[fd00::1]:80");
    assert_string_equal(host_of_url("http://mirror.test", NULL), "mirror.test");
    FOR_EACH_TEXT (url, LIST("http://localhost:1", "http://127.0.0.2", "http://[::1]:1", "http://",
                             "http://*.test", "http://$HOST:1", "http://a.test:port"))
        assert_null(host_of_url(url, "80"));
}

TEST(only_addresses_that_are_not_private_need_a_line_that_closes_them)
{
    struct list lines = {0};

    hosts_close(&lines, LIST("192.168.1.2", "198.51.100.1", "fe80::/64", "2001:db8::/64"));
    assert_string_equal(list_join(lines, " "), "!198.51.100.1 !2001:db8::/64");
}
