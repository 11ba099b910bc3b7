/* The exec request. A service or a kept run keeps its dbox-inside, so the letters must not change.
 */
#include "wire/exec.h"
#include "unit.h"

/* The tests write each zero byte as a semicolon. */
static const char *written(const struct exec_request *request)
{
    struct buf bytes = exec_request_bytes(request);

    for (size_t i = 0; i < bytes.len; i++)
        if (!bytes.data[i])
            bytes.data[i] = ';';
    return buf_text(&bytes);
}

static const char *parse(struct exec_request *request, const char *items)
{
    struct buf bytes = {0};

    for (; *items; items++)
        buf_add(&bytes, *items == ';' ? "" : items, 1);
    return exec_request_parse(request, bytes);
}

TEST(each_member_of_a_request_has_its_letter_and_survives_a_round_trip)
{
    const char *expected =
        "w/work;eA=1;p/bin/bash;pless;dB=2;uA;s/env;F/file;pgh;gtext;E/new;lcore 0;U22;P/bin;"
        "c/copy;h/mask;r/ro;W/stays;H/MASK;R/RO;v/there;n10.0.0.1:53;<pre;>post;atool;a;a-x;i;x;m;"
        "L1 80;I/pictures;A;t24 80;j;b;fwords;D/fifos;O/offer;T/take;k;oall;";
    struct exec_request parsed,
        request = {
            .workdir = "/work",
            .argv = LIST("tool", "", "-x"),
            .pre_hooks = LIST("pre"),
            .post_hooks = LIST("post"),
            .is_shell = true,
            .under_tmux = true,
            .lists_mounts = true,
            .guards = {.present = LIST("/there"),
                       .mounted = LIST("/copy"),
                       .masked = LIST("/mask"),
                       .readonly = LIST("/ro"),
                       .stays_readonly = LIST("/stays"),
                       .masked_aliases = LIST("/MASK"),
                       .readonly_aliases = LIST("/RO"),
                       .unreachable = LIST("10.0.0.1:53")},
            .setup = {.limits = LIST("core 0"), .umask = "22", .path = "/bin"},
            .tunnels = {.listeners = LIST("1 80"), .pictures = "/pictures", .follows_ports = true},
            .streams = {.terminal = "24 80", .is_joined = true, .in_background = true},
            .forward = "words",
            .fifos = "/fifos",
            .offer_variables = "/offer",
            .take_variables = "/take",
            .kept = "",
            .resume = "all"};

    exec_step_add(&request.setup.variables, STEP_SET, "A=1");
    exec_step_add_if(&request.setup.variables, LIST("/bin/bash", "less"), STEP_DEFAULT, "B=2");
    exec_step_add(&request.setup.variables, STEP_UNSET, "A");
    exec_step_add(&request.setup.variables, STEP_ENV_FILE, "/env");
    exec_step_add(&request.setup.files, STEP_FILE, "/file");
    exec_step_add_if(&request.setup.files, LIST("gh"), STEP_TEXT, "text");
    exec_step_add(&request.setup.files, STEP_NEW_FILE, "/new");
    assert_string_equal(written(&request), expected);
    assert_null(parse(&parsed, expected));
    assert_string_equal(written(&parsed), expected);
}

TEST(each_flag_of_a_request_has_a_letter_of_its_own)
{
    assert_string_equal(written(&(struct exec_request){.is_shell = true}), "i;");
    assert_string_equal(written(&(struct exec_request){.under_tmux = true}), "x;");
    assert_string_equal(written(&(struct exec_request){.lists_mounts = true}), "m;");
    assert_string_equal(written(&(struct exec_request){.streams.is_joined = true}), "j;");
    assert_string_equal(written(&(struct exec_request){.streams.in_background = true}), "b;");
}

/* The staged requests of a service that 0.4 started are like this. */
TEST(items_of_different_members_may_come_in_any_order)
{
    struct exec_request request;

    assert_null(parse(&request, "aone;eB=1;w/;F/file;pvi;eA=2;gtext;atwo;"));
    assert_string_equal(written(&request), "w/;eB=1;pvi;eA=2;F/file;gtext;aone;atwo;");
}

TEST(a_malformed_request_is_refused)
{
    static const char *const cases[][2] = {{"", "cut short"},
                                           {"w/;atool", "cut short"},
                                           {"w/;pvi;", "cut short"},
                                           {"w/;Z;", "does not know"},
                                           {"w/;;", "does not know"},
                                           {"w/;eA;", "without a value"},
                                           {"w/;dA;", "without a value"},
                                           {"w/;pvi;h/mask;", "without a step"},
                                           {"atool;", "its folder"}};
    struct exec_request request;

    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *problem = parse(&request, cases[i][0]);

        assert_non_null(problem);
        assert_holds(problem, cases[i][1]);
    }
}
