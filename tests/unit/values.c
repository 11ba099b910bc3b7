/* What each setting makes of the text that it is given. */
#include "unit.h"

static const struct value *parsed(parser parse, const char *text)
{
    struct value *value = NEW(struct value);
    struct err err;

    value->text = text;
    return parse(value, &err) < 0 ? NULL : value;
}

static int parse_host_path(struct value *value, struct err *err)
{
    return resolve_host_path(sample_spec(MODE_COMMAND), value, err);
}

static void assert_number(parser parse, const char *text, double number)
{
    const struct value *value = parsed(parse, text);

    assert_string_equal(value ? fmt("%s is %.3f", text, value->number) : "refused",
                        fmt("%s is %.3f", text, number));
}

static void assert_rewritten(parser parse, const char *text, const char *form)
{
    const struct value *value = parsed(parse, text);

    assert_string_equal(value ? value->text : "refused", form);
}

static void assert_refused(parser parse, struct list texts)
{
    FOR_EACH_TEXT (text, texts)
        if (parsed(parse, text))
            fail_msg("'%s' was accepted", text);
}

TEST(booleans_have_several_spellings)
{
    FOR_EACH_TEXT (text, LIST("true", "True", "YES", "on", "1"))
        assert_number(parse_bool, text, 1);
    FOR_EACH_TEXT (text, LIST("false", "FALSE", "no", "Off", "0"))
        assert_number(parse_bool, text, 0);
    assert_refused(parse_bool, LIST("", "2", "perhaps"));
}

TEST(numbers_are_plain_digits)
{
    assert_number(parse_count, "512", 512);
    assert_number(parse_cpus, "0.5", 0.5);
    assert_number(parse_gpus, "all", -1);
    assert_refused(parse_count, LIST("", "0", "-1", "1.5", "1e3", "0x10", "1,000", "4194305"));
    assert_refused(parse_cpus, LIST("0", "inf", "nan", "1,5", "2 cores", repeated("9", 400)));
}

TEST(sizes_are_binary)
{
    assert_number(parse_size, "512m", 512 << 20);
    assert_number(parse_size, "1.5 GiB", 3 << 29);
    assert_number(parse_size, "65536", 65536);
    assert_refused(parse_size, LIST("", "g", "512", "-1g", "4x", "1g1m", "1,5g", "99999t"));
}

TEST(durations_add_up)
{
    assert_number(parse_duration, "90", 90);
    assert_number(parse_duration, "250ms", 0.25);
    assert_number(parse_duration, "1h30m", 5400);
    assert_number(parse_duration, "10 min", 600);
    assert_refused(parse_duration, LIST("", "m", "-5s", "soon", "1:30", "99999d"));
}

TEST(limits_have_a_soft_and_a_hard_part)
{
    assert_number(parse_limit, "1024:4096", 1024);
    assert_int_equal(parsed(parse_limit, "1024:4096")->hard, 4096);
    assert_int_equal(parsed(parse_limit, "7")->hard, 7);
    assert_true(parsed(parse_limit, "7:unlimited")->hard == -1);
    assert_refused(parse_limit, LIST("", "2:1", "unlimited:1", "1:", "1:2:3"));
}

TEST(ports_bind_loopback_unless_told)
{
    assert_rewritten(parse_host_port, "8080", "127.0.0.1:8080");
    assert_rewritten(parse_host_port, "localhost:1", "127.0.0.1:1");
    assert_rewritten(parse_host_port, "0.0.0.0:65535", "0.0.0.0:65535");
    assert_string_equal(parsed(parse_host_port, "[::1]:80")->address, "::1");
    assert_refused(parse_host_port, LIST("0", "65536", ":80", "::1:80", "[]:80", "[:80", "a.b:80"));
    assert_rewritten(parse_container_port, "80", "80/tcp");
    assert_rewritten(parse_container_port, "53/udp", "53/udp");
    assert_refused(parse_container_port, LIST("", "0", "80/", "80/sctp", "80-90"));
}

TEST(names_cannot_pass_for_options_or_paths)
{
    assert_rewritten(parse_image, "example.com:5000/a/b@sha256:0f",
                     "example.com:5000/a/b@sha256:0f");
    assert_refused(parse_image, LIST("", "-x", "../x", "a b", "a?b=c", "a\nRUN x"));
    assert_refused(parse_name, LIST("", "..", "a/b", repeated("a", 201)));
    assert_refused(parse_variable, LIST("", "1A", "A-B", "A=B", "dbox_status"));
    assert_rewritten(parse_network, "Restricted", "restricted");
    assert_rewritten(parse_capability, "cap_net_raw", "NET_RAW");
    assert_refused(parse_capability, LIST("ALL", "NET"));
}

TEST(allowed_hosts_are_names_with_a_port_at_most)
{
    assert_rewritten(parse_allowed_host, "*.Example.com", "*.example.com");
    assert_rewritten(parse_allowed_host, "example.com:8443", "example.com:8443");
    assert_refused(parse_allowed_host, LIST("", "*", "a.*.com", "https://a.com", "a.com/x",
                                            "a.com:0", "a.com:53/udp", "a|b"));
}

TEST(patterns_stay_inside_the_project)
{
    assert_rewritten(parse_pattern, "./secrets/", "secrets");
    assert_rewritten(parse_pattern, "**/*.pem", "**/*.pem");
    assert_refused(parse_pattern, LIST("", ".", "..", "a/../..", "~/a"));
}

TEST(a_tilde_is_the_home_on_each_side)
{
    assert_rewritten(parse_host_path, "~/a/", SAMPLE_HOME "/a");
    assert_rewritten(parse_host_path, "data", SAMPLE_LAYER "/data");
    assert_rewritten(parse_container_path, "~", CONTAINER_HOME);
    assert_rewritten(parse_container_path, "./a/", "a");
    assert_refused(parse_host_path, LIST("", "caf\xe9", repeated("a", 5000)));
}
