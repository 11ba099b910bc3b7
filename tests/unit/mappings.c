/* The `mappings` file. */
#include "unit.h"

/* The problems, then each mount and port in force. */
static const char *mapped(enum mode mode, const char *text)
{
    struct spec *spec = sample_spec(mode);
    struct list all = {0};

    mappings_read_text(spec, text, "mappings");
    FOR_EACH_VALUE (mount, spec, S_MOUNTS)
        list_add(&all, fmt("%c %s > %s%s", mount->value->kind == V_DIR ? 'd' : 'f',
                           mount->value->text, mount->key, mount->value->readonly ? " ro" : ""));
    FOR_EACH_VALUE (port, spec, S_PORTS)
        list_add(&all, fmt("p %s > %s", port->value->text, port->key));
    return fmt("%s%s", problems_of(spec), shown(all));
}

TEST(each_form_of_mapping)
{
    static const char *const cases[][2] = {
        {"d:data:/m", "d " SAMPLE_LAYER "/data > /m"},
        {"f:~/a:~/b:ro", "f " SAMPLE_HOME "/a > " CONTAINER_HOME "/b ro"},
        {"d:{cwd}:{repo}/x/", "d " SAMPLE_CWD " > " SAMPLE_REPO "/x"},
        {"d:$HOME/a:/$HOMES/$WORD", "d " SAMPLE_HOME "/a > /$HOMES/$WORD"},
        {"d:/${ODD}:/${UNSET:-a:b}", "d /a:b #c $WORD 'd > /a:b"},
        {"d:/a#b:/{cwd}:z,ro,cached # a:b", "d /a#b > /{cwd} ro"},
        {"d:/a:/m:ro,rw", "d /a > /m"},
        {"service:p:8080:80", "p 127.0.0.1:8080 > 80/tcp"},
        {"service:p:[::1]:53:53/udp", "p [::1]:53 > 53/udp"},
        {"service:p:0.0.0.0:${UNSET:-81}:${UNSET:-82}", "p 0.0.0.0:81 > 82/tcp"},
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        assert_string_equal(mapped(MODE_SERVICE, cases[i][0]), cases[i][1]);
}

TEST(spaces_and_quotes_around_a_field_are_not_part_of_it)
{
    FOR_EACH_TEXT (line, LIST("d : /a b\t: /m : ro", "d:\"/a b\":'/m':ro",
                              "\u00a0d:/a b\u00a0:/m\u200b:ro\u00a0# caf\xe9"))
        assert_string_equal(mapped(MODE_COMMAND, line), "d /a b > /m ro");
}

TEST(a_scoped_line_needs_its_variables_only_where_it_applies)
{
    const char *text = "command:d:/a:/m\nservice:d:${UNSET}:/m";

    assert_string_equal(mapped(MODE_COMMAND, text), "d /a > /m");
    assert_holds(mapped(MODE_SERVICE, text), "2: error: the variable UNSET is not set");
    assert_holds(mapped(MODE_COMMAND, "service:d:$(id):/m"), "never run");
}

TEST(the_working_directory_follows_the_project)
{
    struct spec *spec = sample_spec(MODE_COMMAND);

    mappings_read_text(spec, "d:" SAMPLE_CWD ":/by-name", "mappings");
    assert_string_equal(spec_workdir(spec), CONTAINER_HOME);
    mappings_read_text(spec, "d:{repo}:/r\nd:{cwd}/out:/out", "mappings");
    assert_string_equal(spec_workdir(spec), "/r/src");
}

TEST(a_bad_mapping_names_its_cause_and_maps_nothing)
{
    static const char *const cases[][2] = {
        {"/a:/m", "not a kind of mapping"},
        {"service", "not a kind of mapping"},
        {"d:/a", "a mapping is d:SOURCE"},
        {"d::/m", "a mapping is d:SOURCE"},
        {"d:/a:/m:ro:z", "a mapping is d:SOURCE"},
        {"d:/a:m", "not an absolute path"},
        {"d:/a:/m:readonly", "not an option"},
        {"d:${EMPTY}:/m", "empty"},
        {"p:1:2", "only a service"},
        {"service:p:80", "a port is"},
        {"d:C:\\Users:/m", "Windows path"},
        {"d:caf\xe9:/m", "save the file as UTF-8"},
        {"d:/a:“/m”", "curly quote"},
        {"d:“a”:/m", "curly quote"},
        {"d:a\u00a0b:/m", "non-breaking space"},
        {"d:\"$HOME\"/a:/m", "around a whole path"},
        {"d:a\\ b:/m", "backslash"},
        {"d:$WORD/a:/m", "only as ${NAME}"},
        {"d:{pwd}:/m", "neither {cwd} nor {repo}"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *result = mapped(MODE_SERVICE, cases[i][0]);

        assert_holds(result, cases[i][1]);
        assert_true(starts_with(result, "1: error: ") && ends_with(result, "\n"));
    }
}
