# From the project's root: docker build -f deploy/Dockerfile -t fissure .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin fissure

FROM debian:bookworm-slim
# The roots that proxies and config URLs are verified against.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/target/release/fissure /usr/local/bin/
RUN ln -s fissure /usr/local/bin/mb \
    && ln -s fissure /usr/local/bin/rift \
    && install -d -o 10001 -g 10001 /data
USER 10001:10001
WORKDIR /data
EXPOSE 2525
# It reads MB_PORT and MB_APIKEY, so give those as variables rather than as flags.
HEALTHCHECK --interval=10s --timeout=3s --start-period=30s CMD ["fissure", "healthcheck"]
ENTRYPOINT ["fissure"]
