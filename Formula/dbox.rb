# Homebrew takes formulae only from a tap, so the tap is a copy of this repository, and is also what
# gets built. docs/install.md has the commands.
class Dbox < Formula
  desc "Run developer tools and coding agents in throwaway containers"
  head "file://#{File.expand_path("..", __dir__)}", using: :git, branch: "main"

  depends_on "pkgconf" => :build
  depends_on "zig" => :build # for dbox-inside, which is a Linux program
  depends_on "cjson"
  depends_on "curl"
  depends_on "libarchive"
  depends_on "libedit"
  depends_on "lua@5.4"
  depends_on "nettle"

  def install
    system "make", "inside"
    system "make", "install", "PREFIX=#{prefix}"
    # Homebrew does the removing.
    rm [pkgshare/"manifest", pkgshare/"uninstall"]
  end

  def caveats
    <<~EOS
      dbox needs a running Docker or Podman. Check the set-up with:
        dbox --doctor
    EOS
  end

  # No engine is needed to read a tool, and that takes Lua and the installed modules.
  test do
    %w[x86_64 aarch64].each { |processor| assert_path_exists pkgshare/"inside/dbox-inside-#{processor}" }

    ENV["DBOX_HOME"] = "#{testpath}/tree"
    tool = testpath/"tree/greet/tool.lua"
    tool.dirname.mkpath
    tool.write <<~LUA
      require("dbox").apt { "hello" }
      command = { "hello", _VERSION }
    LUA
    assert_match "Lua 5.4", shell_output("#{bin}/d --show greet")
    assert_match "no errors", shell_output("#{bin}/dbox --check")

    (tool.dirname/"mappings").write "nonsense\n"
    assert_match "mappings:1", shell_output("#{bin}/dbox --show greet 2>&1", 125)
  end
end
