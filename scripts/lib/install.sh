# shellcheck shell=bash disable=SC2154
# Part of scripts/services: downloads the server programs into $dir/tools.

tools=$dir/tools

# conda_install PREFIX PACKAGE...
conda_install() {
    local prefix=$tools/$1
    shift
    [[ -f $prefix/.installed ]] && return
    command -v micromamba >/dev/null ||
        die "micromamba is needed to install $*: see https://mamba.readthedocs.io, then run this again"
    say "installing $*"
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 ||
        die "micromamba could not install $*"
    touch "$prefix/.installed"
}

java_is_recent() { [[ $(java -version 2>&1) =~ version\ \"([0-9]+) ]] && ((BASH_REMATCH[1] >= 17)); }

install_java() {
    if java_is_recent && command -v mvn >/dev/null; then return; fi
    conda_install java 'openjdk>=17' maven
    export PATH=$tools/java/bin:$PATH JAVA_HOME=$tools/java/lib/jvm
}

install_kafka() {
    [[ -f $tools/kafka/.installed ]] && return
    say "installing Kafka"
    mkdir -p "$tools/kafka"
    cp "$root/scripts/lib/kafka-pom.xml" "$tools/kafka/pom.xml"
    mvn --batch-mode --quiet --file "$tools/kafka/pom.xml" >&2 || die "Maven could not download Kafka"
    touch "$tools/kafka/.installed"
}

install_all() {
    mkdir -p "$tools"
    conda_install servers redis-server 'mysql-server=8.4' 'mysql-client=8.4'
    conda_install valkey valkey-server
    install_java
    install_kafka
}
