FROM rust:1.95-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends libcurl4-openssl-dev
WORKDIR /stockd
COPY Cargo.toml Cargo.lock build.rs ./
COPY src src
COPY lua lua
COPY migrations migrations
COPY config config
# The manifest names the benchmark, so Cargo wants its file even when it is not built.
COPY benches benches
RUN cargo build --release --locked --bin stockd

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libcurl4 libssl3 zlib1g \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /stockd/target/release/stockd /usr/local/bin/stockd
USER 65532:65532
EXPOSE 9464
ENTRYPOINT ["stockd"]
CMD ["run"]
